# A Ray cluster on a list of GPU hosts. Fill in the addresses, the user and the key, then, from the repository's root:
#   ray up cluster/hosts.yaml
# Each host needs SSH, rsync, Python 3.11 with venv, and NVIDIA's driver. All of them train, the head too.
cluster_name: vinebench

provider:
  type: local
  head_ip: 192.0.2.10
  worker_ips: [192.0.2.11, 192.0.2.12]

auth:
  ssh_user: ubuntu
  # The head starts the workers over SSH, so this key is copied to it. Make one for the cluster, without a passphrase.
  ssh_private_key: ~/.ssh/vinebench

# The launcher also copies your ~/.ray/auth_token to every host.
file_mounts:
  ~/vinebench/LICENSE: LICENSE
  ~/vinebench/README.md: README.md
  ~/vinebench/pyproject.toml: pyproject.toml
  ~/vinebench/pipelines: pipelines
  ~/vinebench/requirements: requirements
  ~/vinebench/services: services
  ~/vinebench/src: src
  # Lines of NAME=value: VINEBENCH_STORE, AWS_ENDPOINT_URL, AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.
  ~/vinebench/store.env: ~/.config/vinebench/store.env
rsync_exclude: ["**/__pycache__"]

setup_commands:
  - chmod 600 ~/vinebench/store.env
  - cd ~/vinebench && python3.11 -m venv .venv && .venv/bin/pip install --quiet -c requirements/constraints.txt -e .
  # The launcher runs `ray` in a login shell, as for `ray down`.
  - grep -qs vinebench/.venv ~/.bashrc || echo 'export PATH="$HOME/vinebench/.venv/bin:$PATH"' >> ~/.bashrc

# As in every launcher file, `ray stop` ends all Ray processes of this user on the host.
# Ray's newer autoscaler counts the head as a worker, and so would leave one host unused. The older one starts them all.
head_start_ray_commands:
  - ray stop
  - >-
    cd ~/vinebench && set -a && . ./store.env &&
    RAY_enable_autoscaler_v2=0 RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=disabled://
    ray start --head --port=6379 --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - cd ~/vinebench && set -a && . ./store.env && ray start --address=$RAY_HEAD_IP:6379
