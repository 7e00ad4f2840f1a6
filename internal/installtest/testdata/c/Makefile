shared: api.c
	$(CC) api.c $(shell pkg-config --cflags --libs dima) -o $@

static: api.c
	$(CC) -static api.c $(shell pkg-config --static --cflags --libs dima) -o $@
