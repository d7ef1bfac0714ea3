CFLAGS += -Wall -Wextra $(shell pkg-config --cflags outbox-postgres libmicrohttpd)
LDLIBS += $(shell pkg-config --libs outbox-postgres libmicrohttpd)

all: producer consumer
