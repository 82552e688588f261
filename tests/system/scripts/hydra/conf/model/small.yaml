name: small
size: 1
