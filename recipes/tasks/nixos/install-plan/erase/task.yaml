mode: local
timeout: 3h
