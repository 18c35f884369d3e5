FROM python:3.11-slim

# numba's OpenMP threads need libgomp.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libgomp1 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 10001 cavity \
    && install --directory --owner cavity --mode 700 /data

COPY . /src
RUN pip install --no-cache-dir --constraint /src/constraints.txt '/src[postgresql]' && rm -rf /src

USER cavity
ENV CAVITY_DATA_DIR=/data
# Kernels are cached for this CPU model. On another, the first start compiles them again.
RUN cavity warm

VOLUME /data
EXPOSE 8000
ENTRYPOINT ["cavity"]
CMD ["serve", "--host", "0.0.0.0"]
