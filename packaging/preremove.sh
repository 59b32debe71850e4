#!/bin/sh
# dpkg passes "remove" and rpm passes 0, unless this is an upgrade.
set -e
if [ "$1" = remove ] || [ "$1" = 0 ]; then
	systemctl --no-reload disable jobdrop.service || true
	if [ -d /run/systemd/system ]; then
		systemctl stop jobdrop.service
	fi
fi
