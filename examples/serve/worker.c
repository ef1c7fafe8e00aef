#include "examples/serve/worker.h"

#include "examples/common/cli.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* With the lock. */
static void release(struct job *job)
{
    if (--job->holds == 0 && job->abandoned)
        pthread_cond_broadcast(&job->worker->released);
}

/* With the lock. */
static void enqueue(struct job *job)
{
    job->in_inbox = true;
    job->holds++;
    STAILQ_INSERT_TAIL(&job->worker->inbox, job, link);
    pthread_cond_signal(&job->worker->work);
}

static struct piece *copy_output(uint32_t choice, const infer_output *output)
{
    size_t listed = output->likeliest_count * sizeof *output->likeliest;
    struct piece *piece = malloc(sizeof *piece + listed + output->text_size + output->reasoning_size);
    if (!piece)
        return NULL;
    *piece = (struct piece){.choice = choice, .output = *output};
    piece->output.likeliest = memcpy(piece + 1, output->likeliest, listed);
    char *texts = (char *)(piece + 1) + listed;
    piece->output.text = memcpy(texts, output->text, output->text_size);
    piece->output.reasoning = memcpy(texts + output->text_size, output->reasoning, output->reasoning_size);
    return piece;
}

static void on_output(void *user, const infer_output *output)
{
    struct ticket *ticket = user;
    struct job *job = ticket->job;
    struct worker *worker = job->worker;
    bool has_token = output->picked.token != INFER_NO_TOKEN, is_last = output->finish != INFER_FINISH_NONE;
    struct piece *piece = has_token ? copy_output((uint32_t)(ticket - job->tickets), output) : NULL;

    pthread_mutex_lock(&worker->lock);
    if (piece) {
        *job->last_piece = piece;
        job->last_piece = &piece->next;
    } else {
        problem_set(&job->problem, MHD_HTTP_INTERNAL_SERVER_ERROR, NULL, NULL, "the answer broke off: %s",
                    has_token ? "the server is out of memory" : infer_last_error());
    }
    worker->load -= is_last;
    job->unfinished -= is_last;
    pthread_mutex_unlock(&worker->lock);

    /* Outside the lock, which the thread that wakes takes at once. */
    if (job->params->stream || job->params->logprobs || is_last || !piece)
        eventfd_write(job->event, 1);
    if (is_last) {
        pthread_mutex_lock(&worker->lock);
        release(job);
        pthread_mutex_unlock(&worker->lock);
    }
}

static bool submit_choice(struct job *job, uint32_t choice, struct problem *problem)
{
    const struct params *params = job->params;
    infer_sampler_options sampler = params->sampler;
    sampler.seed += choice % params->n;
    struct ticket *ticket = &job->tickets[choice];
    ticket->job = job;
    infer_request request = {
        .size = sizeof request,
        .prompt = params->prompts[choice / params->n].tokens,
        .prompt_count = params->prompts[choice / params->n].count,
        .on_output = on_output,
        .user = ticket,
        .sampler = &sampler,
        .biases = params->biases,
        .bias_count = params->bias_count,
        .stops = (const char *const *)params->stops,
        .stop_count = params->stop_count,
        .id = job->id,
        .arrived_ns = job->arrived_ns,
        .max_tokens = params->max_tokens,
        .likeliest = params->likeliest,
        .flags = (params->ignore_eos ? INFER_REQUEST_IGNORE_END : 0) |
                 (params->cache_prompt ? 0 : INFER_REQUEST_NO_REUSE) |
                 (params->endpoint == CHAT ? INFER_REQUEST_CHAT : 0),
    };
    infer_status status = infer_engine_submit(job->worker->engine, &request, &ticket->number);
    if (status == INFER_ERROR_LIMIT)
        return REFUSE(problem, MHD_HTTP_BAD_REQUEST, "context_length_exceeded",
                      params->endpoint == CHAT ? "messages" : "prompt", "the context length is exceeded: %s",
                      infer_last_error());
    return problem_check(problem, status, NULL);
}

/* A job comes through the inbox to be submitted, and once more if it is abandoned. The lock is held before and after.
 */
static void handle(struct worker *worker, struct job *job)
{
    bool is_new = job->submitted == 0, abandoned = job->abandoned;
    job->in_inbox = false;
    pthread_mutex_unlock(&worker->lock);
    struct problem problem = {0};
    uint32_t count = choice_count(job->params);
    for (uint32_t i = 0; abandoned && i < job->submitted; i++)
        infer_engine_cancel(worker->engine, job->tickets[i].number);
    while (!abandoned && job->submitted < count && submit_choice(job, job->submitted, &problem))
        job->submitted++;

    pthread_mutex_lock(&worker->lock);
    if (is_new) {
        job->holds += job->submitted;
        worker->load -= job->unfinished - job->submitted;
        job->unfinished = job->submitted;
    }
    if (problem.status) {
        job->problem = problem;
        eventfd_write(job->event, 1);
    }
    release(job);
}

/* With the lock. */
static void update_health(struct worker *worker)
{
    infer_engine_get_info(worker->engine, &worker->health.engine);
    infer_context_get_info(worker->health.engine.context, &worker->health.context);
}

/* A lost device does not come back, so the server ends and leaves it to its supervisor to start another. */
static void step(struct worker *worker)
{
    pthread_mutex_unlock(&worker->lock);
    infer_status status = infer_engine_step(worker->engine, NULL);
    if (status != INFER_OK)
        note("a run failed: %s", infer_last_error());
    pthread_mutex_lock(&worker->lock);
    if (status == INFER_ERROR_DEVICE && !worker->failed) {
        worker->failed = true;
        kill(getpid(), SIGTERM);
    }
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    pthread_mutex_lock(&worker->lock);
    while (!worker->stopping) {
        struct job *job = STAILQ_FIRST(&worker->inbox);
        if (job) {
            STAILQ_REMOVE_HEAD(&worker->inbox, link);
            handle(worker, job);
        } else if (worker->load) {
            step(worker);
        } else {
            pthread_cond_wait(&worker->work, &worker->lock);
        }
        update_health(worker);
    }
    pthread_mutex_unlock(&worker->lock);
    return NULL;
}

bool worker_start(struct worker *worker, infer_engine *engine, uint32_t limit)
{
    *worker = (struct worker){
        .engine = engine,
        .limit = limit,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .work = PTHREAD_COND_INITIALIZER,
        .released = PTHREAD_COND_INITIALIZER,
        .inbox = STAILQ_HEAD_INITIALIZER(worker->inbox),
        .health = {INFER_ENGINE_INFO_INIT, INFER_CONTEXT_INFO_INIT},
    };
    update_health(worker);
    int error = pthread_create(&worker->thread, NULL, work, worker);
    return !error || fail("cannot start a thread: %s", strerror(error));
}

bool worker_stop(struct worker *worker)
{
    pthread_mutex_lock(&worker->lock);
    worker->stopping = true;
    pthread_cond_signal(&worker->work);
    pthread_mutex_unlock(&worker->lock);
    pthread_join(worker->thread, NULL);
    return !worker->failed;
}

struct health worker_health(struct worker *worker)
{
    pthread_mutex_lock(&worker->lock);
    struct health health = worker->health;
    pthread_mutex_unlock(&worker->lock);
    return health;
}

bool worker_post(struct worker *worker, struct job *job, struct problem *problem)
{
    uint32_t count = choice_count(job->params);
    if (count > worker->limit)
        return INVALID(problem, "n", "%u choices are asked for, but the server takes %u at once", count, worker->limit);
    pthread_mutex_lock(&worker->lock);
    bool fits = worker->load + count <= worker->limit;
    if (fits) {
        worker->load += count;
        job->worker = worker;
        job->unfinished = count;
        job->last_piece = &job->pieces;
        enqueue(job);
    }
    pthread_mutex_unlock(&worker->lock);
    return fits || REFUSE(problem, MHD_HTTP_TOO_MANY_REQUESTS, "rate_limit_exceeded", NULL,
                          "the queue is full: the server takes %u requests at once; try again soon", worker->limit);
}

struct piece *job_take(struct job *job, struct problem *problem)
{
    pthread_mutex_lock(&job->worker->lock);
    struct piece *pieces = job->pieces;
    job->pieces = NULL;
    job->last_piece = &job->pieces;
    if (job->problem.status)
        *problem = job->problem;
    pthread_mutex_unlock(&job->worker->lock);
    return pieces;
}

void job_drop(struct job *job)
{
    struct worker *worker = job->worker;
    pthread_mutex_lock(&worker->lock);
    job->abandoned = true;
    if (job->unfinished && !job->in_inbox)
        enqueue(job);
    while (job->holds)
        pthread_cond_wait(&worker->released, &worker->lock);
    pthread_mutex_unlock(&worker->lock);
    for (struct piece *piece = job->pieces, *next; piece; piece = next) {
        next = piece->next;
        free(piece);
    }
}
