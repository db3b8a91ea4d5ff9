# The Ray head and its workers. Build from the repository's root:
#   docker build -f services/trainer/Dockerfile -t vinebench-trainer:0.1.0 .
#   docker build -f services/trainer/Dockerfile -t vinebench-trainer:0.1.0-cpu --build-arg DEVICE=cpu .
ARG BASE=python:3.11.14-slim-bookworm
FROM ${BASE}

# PyTorch's wheels bring their own CUDA libraries. The NVIDIA container runtime adds the driver and nvidia-smi.
# GKE mounts them at /usr/local/nvidia instead, and sets no paths.
ENV PATH=/opt/venv/bin:/usr/local/nvidia/bin:$PATH \
    LD_LIBRARY_PATH=/usr/local/nvidia/lib64 \
    PYTHONUNBUFFERED=1 \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility

ARG DEVICE=cuda
# torch.compile, which speeds up long trials on a GPU, needs a compiler.
RUN if [ "$DEVICE" = cuda ]; then \
      apt-get update && apt-get install -y --no-install-recommends g++ && rm -r /var/lib/apt/lists/*; \
    fi

COPY pyproject.toml requirements/constraints.txt /opt/build/
RUN python -m venv /opt/venv \
    && cd /opt/build \
    && case "$DEVICE" in \
         cuda) ;; \
         cpu) pip install --no-cache-dir --no-deps -c constraints.txt \
                --index-url https://download.pytorch.org/whl/cpu torch torchvision ;; \
         *) echo "DEVICE is cuda or cpu, not '$DEVICE'." >&2; exit 2 ;; \
       esac \
    && python -c "import tomllib; print(*tomllib.load(open('pyproject.toml', 'rb'))['project']['dependencies'], sep='\n')" > all.in \
    && pip install --no-cache-dir -c constraints.txt -r all.in

COPY LICENSE README.md /opt/build/
COPY src /opt/build/src
COPY services /opt/build/services
RUN pip install --no-cache-dir --no-deps /opt/build && pip check && rm -r /opt/build

# `ray job submit pipelines/full_study.py` looks below the folder in which `ray start` ran.
WORKDIR /app
COPY --chmod=755 pipelines/full_study.py /app/pipelines/

RUN useradd --uid 1000 --create-home vinebench
USER 1000:1000
# Ray's daemons start without vinebench, so its switches against telemetry are repeated for them.
ENV HOME=/home/vinebench \
    RAY_USAGE_STATS_ENABLED=0 \
    RAY_USAGE_STATS_REPORT_URL=disabled://
# Without this file, a Ray head asks cloud metadata addresses where it runs.
RUN echo '{}' > "$HOME/ray_bootstrap_config.yaml"

CMD ["vinebench", "--help"]
