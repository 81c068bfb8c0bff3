#cloud-config
# One GPU instance whose image has the NVIDIA driver. Put your own copy of the release tarball at
# the address below, and the instance checks itself hourly from its first boot.
users:
  - default
  - name: gpuferry
    system: true
write_files:
  - path: /etc/gpuferry/gpuferryd.toml
    content: |
      schedule = ["1h"]
      label = { pool = "training" }
runcmd:
  - |
    set -e
    mkdir -p /opt/gpuferry
    curl -fsSL https://downloads.example.com/gpuferry.tar.gz | tar -xz -C /opt/gpuferry --strip-components=1
    ln -sf /opt/gpuferry/bin/gpuferry /opt/gpuferry/bin/gpuferryd /usr/bin/
    cp /opt/gpuferry/share/gpuferry/systemd/gpuferryd.service /etc/systemd/system/
    systemctl enable --now gpuferryd
