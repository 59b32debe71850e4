name: jobdrop
arch: ${ARCH}
version: ${VERSION}
version_schema: none
section: admin
maintainer: jobdrop <jobdrop@localhost>
description: |
  Runs the Hadoop jobs that are dropped into a directory
  A service that watches drop directories, runs each bundle as a MapReduce job on a
  JobTracker or YARN, and writes a receipt beside it. It needs no JVM.
depends: [systemd]
umask: 0o022
contents:
  - {src: "dist/jobdrop-linux-${ARCH}", dst: /usr/bin/jobdrop, expand: true, file_info: {mode: 0755}}
  - {src: config.toml.example, dst: /etc/jobdrop/config.toml, type: config|noreplace}
  - {src: systemd/jobdrop.service, dst: /lib/systemd/system/jobdrop.service, packager: deb}
  - {src: systemd/jobdrop.service, dst: /usr/lib/systemd/system/jobdrop.service, packager: rpm}
  - {src: systemd/jobdrop.sysusers, dst: /usr/lib/sysusers.d/jobdrop.conf}
  - {dst: /srv/jobdrop, type: dir, file_info: {mode: 0755}}
  - {src: dist/build/jobdrop.1.gz, dst: /usr/share/man/man1/jobdrop.1.gz}
  - {src: dist/build/jobdrop.bash, dst: /usr/share/bash-completion/completions/jobdrop}
  - {src: dist/build/jobdrop.zsh, dst: /usr/share/zsh/vendor-completions/_jobdrop, packager: deb}
  - {src: dist/build/jobdrop.zsh, dst: /usr/share/zsh/site-functions/_jobdrop, packager: rpm}
  - {src: dist/build/jobdrop.fish, dst: /usr/share/fish/vendor_completions.d/jobdrop.fish}
  - {src: config.toml.example, dst: /usr/share/doc/jobdrop/config.toml.example}
  - {src: docs/*, dst: /usr/share/doc/jobdrop/}
scripts:
  postinstall: packaging/postinstall.sh
  preremove: packaging/preremove.sh
  postremove: packaging/postremove.sh
