# TLS with client certificates, basic auth and a network policy. It needs three Secrets:
#   gpueff-tls         tls.crt for the name `gpueff`, tls.key, and ca.crt, which signed the client's too
#   gpueff-client-tls  tls.crt for the name `prometheus`, and tls.key
#   gpueff-scraper     username and password
web:
  tls:
    secretName: gpueff-tls
    requireClientCertificate: true
    clientAllowedSans: [prometheus]
  basicAuthUsers:
    # A hash of a password that nobody kept. Make yours with `htpasswd -nBC 10 prometheus`.
    prometheus: $2b$10$zn36I.DMwHHrtWzSgqqWtuo1y5RcyeMitHYJxc63s9T27htNta0ge

podMonitor:
  enabled: true
scrape:
  basicAuth:
    username: {name: gpueff-scraper, key: username}
    password: {name: gpueff-scraper, key: password}
  tlsConfig:
    # Prometheus connects to each pod's address, which the certificate cannot list.
    serverName: gpueff
    ca:
      secret: {name: gpueff-tls, key: ca.crt}
    cert:
      secret: {name: gpueff-client-tls, key: tls.crt}
    keySecret: {name: gpueff-client-tls, key: tls.key}

networkPolicy:
  enabled: true
