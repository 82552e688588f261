name: large
size: 8
