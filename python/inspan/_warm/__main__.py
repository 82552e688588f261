from inspan._warm import server

server.main()
