from inspan._scripts import running

running.host_script()
