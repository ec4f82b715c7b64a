#!/bin/bash
# The lead's entry: says that it is ready, waits for its parameters, trains, and says how that went.
parameters=/tmp/trainhub-parameters

echo 111Start111
until [ -e "$parameters" ]; do sleep 0.1; done
# shellcheck disable=SC1090
. "$parameters"

echo "training on $TRAIN_NODES nodes: $TRAIN_HOSTS"
# With Horovod this would be: horovodrun -np "$((TRAIN_NODES * TRAIN_GPUS))" -H "$TRAIN_HOSTS" ...
if bash -c "$TRAIN_COMMAND"; then echo 111Done111; else echo 111Err111; fi

# Classic images stay, and the hub ends the run at the marker. Exiting would end it three seconds sooner.
sleep infinity
