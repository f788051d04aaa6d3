# Debian, because Temporal's native core needs glibc.
FROM node:24-slim AS installed
WORKDIR /opt/pawl
COPY package.json package-lock.json .npmrc ./
RUN npm ci --ignore-scripts

FROM installed AS dependencies
# Temporal's core comes built for five platforms, and with its source. Types and source maps are never read.
RUN npm prune --omit=dev --ignore-scripts \
  && core=node_modules/@temporalio/core-bridge \
  && find $core/releases -mindepth 1 -maxdepth 1 ! -name "$(uname -m)-unknown-linux-gnu" -exec rm -r {} + \
  && rm -r $core/sdk-core \
  && find node_modules -type f \( -name '*.ts' -o -name '*.[cm]ts' -o -name '*.map' \) -delete \
  && node -e "require('@temporalio/worker')"

FROM installed AS build
COPY tsconfig.json ./
COPY scripts scripts
COPY src src
COPY deploy/crds deploy/crds
# "pawl doctor" and "pawl rights" read this table.
COPY deploy/chart/rules.yaml deploy/chart/rules.yaml
# COPY keeps the modes of the checkout, which may be for its owner alone.
RUN npm run build && chmod -R a+rX package.json deploy

FROM node:24-slim
# That core verifies Temporal's certificate against the system's roots, not Node's.
RUN apt-get update \
  && apt-get install --yes --no-install-recommends ca-certificates \
  && apt-get clean \
  && rm -rf /var/lib/apt/lists/*
# The user has no entry in /etc/passwd, and commands such as "pawl rollout pause" record a name.
ENV NODE_ENV=production USER=pawl
COPY LICENSE /opt/pawl/
COPY --from=dependencies /opt/pawl/node_modules /opt/pawl/node_modules
COPY --from=build /opt/pawl/package.json /opt/pawl/
COPY --from=build /opt/pawl/dist /opt/pawl/dist
COPY --from=build /opt/pawl/deploy /opt/pawl/deploy
# Lifecycle Manager's Deployment runs /manager, so it needs no change but the image.
RUN ln -s /opt/pawl/dist/cli/main.js /usr/local/bin/pawl \
  && printf '#!/bin/sh\nexec pawl run "$@"\n' > /manager \
  && chmod 755 /manager
USER 65532:65532
EXPOSE 8080 8081 8082 9443
ENTRYPOINT ["pawl"]
CMD ["run"]
