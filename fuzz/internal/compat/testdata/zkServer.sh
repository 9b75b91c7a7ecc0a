#!/bin/bash
# Stands in for ZooKeeper's launcher: zkServer.sh start-foreground zoo.cfg
# The test at STAND_IN_PORT serves for as long as this connection is open, and
# keeps the data when this process is killed.
exec 3<>"/dev/tcp/127.0.0.1/$STAND_IN_PORT"
printf '%s\n%s\n' "$2" "$SERVER_JVMFLAGS" >&3
exec cat <&3
