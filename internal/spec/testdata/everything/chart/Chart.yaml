{apiVersion: v2, name: local, version: 1.0.0}
