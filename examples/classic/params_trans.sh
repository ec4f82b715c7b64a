#!/bin/bash
# The init script: hands the hub's one argument to start.sh, as variables.
set -eu
parameters=/tmp/trainhub-parameters

# The hub quotes every value, so this splits the argument without running any of it.
eval "set -- $1"
for option; do
  case $option in
    --ip=*) IFS=, read -ra addresses <<<"${option#*=}" ;;
    --nodes=*) export TRAIN_NODES=${option#*=} ;;
    --mp_size=*) export TRAIN_GPUS=${option#*=} ;;
    --cmd=*) export TRAIN_COMMAND=${option#*=} ;;
    --model_parameters=*) export TRAIN_PARAMETERS=${option#*=} ;;
    --modelName=*) export TRAIN_MODEL=${option#*=} ;;
  esac
done
TRAIN_HOSTS=$(IFS=,; echo "${addresses[*]/%/:$TRAIN_GPUS}")
export TRAIN_HOSTS

declare -p "${!TRAIN_@}" >"$parameters.new"
mv "$parameters.new" "$parameters"
