"""What every pool implements, and the runner that they all start in each rank."""
