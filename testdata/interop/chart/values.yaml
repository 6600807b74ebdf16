greeting: hello
hookExit: 0
