#pragma once

#include "walkers/linux/net/net.h"

enum socket_protocol {
	SOCKET_TCP,
	SOCKET_UDP,
	SOCKET_UNIX
};

/* A TCP socket that is being opened or is in TIME_WAIT has only the `__sk_common` of a `struct sock`. */
typedef void socket_visitor(struct query *q, enum socket_protocol protocol, struct value socket,
			    void *context);

/* Every socket of these protocols, in every namespace. */
void visit_sockets(struct query *q, socket_visitor *visit, void *context);
