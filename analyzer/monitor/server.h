/* The monitor's port. A helper process answers from what was last published, so a scrape never waits for a chunk or a
 * daemon. */
#ifndef ANALYZER_MONITOR_SERVER_H
#define ANALYZER_MONITOR_SERVER_H

#include <stdbool.h>
#include <stdint.h>

struct server;

/* `address` is HOST:PORT, or [HOST]:PORT for IPv6. Answers wait for the first server_publish(). NULL after saying why.
 */
struct server *server_open(const char *address, const char *captures_folder);
void server_close(struct server *server);
/* Such as "http://127.0.0.1:9464/". */
const char *server_url(const struct server *server);

/* `fresh_ns` is up to when the texts hold all runs, from 1970. False after saying that the helper has ended. */
bool server_publish(struct server *server, const char *page, const char *metrics, uint64_t fresh_ns);

#endif
