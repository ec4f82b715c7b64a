from hub.cli.main import main

main(prog_name="trainhub")
