# From the root of the checkout: docker build -f deploy/Dockerfile -t driftline .
FROM python:3.11-slim AS build
WORKDIR /src
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY monitor monitor
COPY jobs jobs
COPY migrations migrations
COPY templates templates
RUN python -m venv /opt/driftline \
    && /opt/driftline/bin/pip install --no-cache-dir -c constraints.txt '.[parquet,postgres,s3]'

FROM python:3.11-slim
COPY --from=build /opt/driftline /opt/driftline
RUN useradd --uid 10001 driftline && install -d -o driftline /var/lib/driftline
ENV PATH=/opt/driftline/bin:$PATH PYTHONUNBUFFERED=1 DRIFTLINE_LOG_FORMAT=json
USER 10001
WORKDIR /var/lib/driftline
ENTRYPOINT ["driftline"]
CMD ["scheduler"]
