#!/bin/bash
# The other ranks' entry: lets Horovod in over ssh. A worker stays up even when this exits 0.
if [ -x /usr/sbin/sshd ]; then
  mkdir -p /run/sshd
  exec /usr/sbin/sshd -D -e
fi
echo "rank $RANK has no sshd, so it only holds its GPUs"
