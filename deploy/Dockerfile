# One image for all three services. From the repository's root:
#   docker build -f deploy/Dockerfile -t handrail .
FROM python:3.12-slim AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY shared/handrail shared/handrail
COPY shared/handrail_service shared/handrail_service
COPY deploy/handrail_cli deploy/handrail_cli
COPY services services
RUN python -m venv /opt/handrail \
    && /opt/handrail/bin/pip install --no-cache-dir -c constraints.txt ".[otel]"

FROM python:3.12-slim
# Linux hides the memory and environment of a program that may be run but not read. So even with
# no Landlock, a tool finds no secret in the init, a health check or a `docker exec`.
RUN apt-get update && apt-get install --yes --no-install-recommends tini \
    && rm -r /var/lib/apt/lists \
    && chmod 711 /usr/bin/tini /usr/local/bin/python3.12 \
    && useradd --uid 10001 --create-home handrail
COPY --from=build /opt/handrail /opt/handrail
ENV PATH=/opt/handrail/bin:$PATH PYTHONUNBUFFERED=1
USER 10001
WORKDIR /home/handrail
EXPOSE 8001 8006 8007
ENTRYPOINT ["tini", "--", "handrail"]
CMD ["--help"]
