#!/bin/sh
# A new service is not started: its configuration names no real cluster yet.
set -e
systemd-sysusers jobdrop.conf
if [ -d /run/systemd/system ]; then
	systemctl daemon-reload
	systemctl try-restart jobdrop.service || echo "jobdrop did not restart; see journalctl -u jobdrop" >&2
fi
# dpkg passes the old version on an upgrade; rpm passes 1 on a first install.
if [ "$1" = 1 ] || { [ "$1" = configure ] && [ -z "$2" ]; }; then
	echo "Edit /etc/jobdrop/config.toml, then run: jobdrop doctor && systemctl enable --now jobdrop"
fi
