FROM python:3.11-slim

COPY . /source
RUN pip install --no-cache-dir --constraint /source/constraints.txt /source \
    && rm -r /source \
    && useradd --create-home --uid 1000 foretrack \
    && install -d -o foretrack -g foretrack /data

USER 1000:1000
WORKDIR /data
# A published port reaches the container from outside its loopback, so FORETRACK_TOKEN must be set.
ENV FORETRACK_HOST=0.0.0.0 XDG_DATA_HOME=/data XDG_CACHE_HOME=/data/cache
VOLUME /data
EXPOSE 8000
HEALTHCHECK --start-period=2m \
    CMD ["python", "-c", "import httpx; httpx.get('http://127.0.0.1:8000/health', trust_env=False).raise_for_status()"]

ENTRYPOINT ["foretrack"]
CMD ["demo", "--no-browser"]
