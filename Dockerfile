# The official PostgreSQL image with pg_upkeep added.  See docs/installing.md.
#
#   docker build --pull --build-arg PG_MAJOR=18 -t postgres-upkeep:18 .

ARG PG_MAJOR=18
ARG BASE=postgres:${PG_MAJOR}

FROM ${BASE} AS build

# The image sets PG_MAJOR and PG_VERSION.  The headers must be those of its own server, since a
# library must not run on an older minor release than it was built on.
RUN apt-get update && apt-get install -y --no-install-recommends \
        gcc libc6-dev make "postgresql-server-dev-$PG_MAJOR=$PG_VERSION"
WORKDIR /src
COPY . .
RUN make -j"$(nproc)" install PG_CONFIG="/usr/lib/postgresql/$PG_MAJOR/bin/pg_config" DESTDIR=/stage

FROM ${BASE}
COPY --from=build /stage /

# This fails if the program needs a newer libpq than the image has.
RUN pg_upkeep --version
