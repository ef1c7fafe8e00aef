/* A library to preload. Once the file $CLOCK_STEPPED exists, the wall clock is a day ahead. */
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { DAY_SECONDS = 86400 };

int clock_gettime(clockid_t clock_id, struct timespec *tp)
{
    const char *sign = getenv("CLOCK_STEPPED");
    int result = (int)syscall(SYS_clock_gettime, clock_id, tp);
    if (result == 0 && clock_id == CLOCK_REALTIME && sign && access(sign, F_OK) == 0)
        tp->tv_sec += DAY_SECONDS;
    return result;
}
