# Build from the repository's root: docker build -f docker/Dockerfile -t drift-monitor .
FROM python:3.11-slim AS build
WORKDIR /src
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY drift_monitor drift_monitor
COPY plugins plugins
RUN python -m venv --without-pip /opt/venv \
    && pip --python /opt/venv/bin/python install --no-cache-dir -c constraints.txt ".[delta,postgres,s3]"

FROM python:3.11-slim
# A new named volume takes its owner from the folder that it covers.
RUN useradd --uid 10001 --create-home monitor \
    && install -d -o monitor -g monitor /data /artifacts
COPY --from=build /opt/venv /opt/venv
ENV PATH=/opt/venv/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    MLFLOW_DISABLE_TELEMETRY=true
USER 10001
WORKDIR /data
CMD ["drift-monitor", "run", "/etc/drift-monitor/monitor.yaml"]
