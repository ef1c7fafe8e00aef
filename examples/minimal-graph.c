/* The graph API in one page: y = rms_norm(x) * weight, which runs as one fused step.
 *
 *   cc minimal-graph.c $(pkg-config --cflags --libs infer) && infer-analyze record -- ./a.out
 */
#include <infer/infer.h>

#include <stdio.h>
#include <stdlib.h>

enum { WIDTH = 4 };

static void check(infer_status status)
{
    if (status != INFER_OK) {
        fprintf(stderr, "minimal-graph: %s\n", infer_last_error());
        exit(EXIT_FAILURE);
    }
}

int main(void)
{
    const float weight_data[WIDTH] = {1, 2, 3, 4}, x_data[WIDTH] = {3, -3, 3, -3};

    /* Buffers stay on the device from run to run. */
    infer_device *device;
    infer_buffer *weight;
    check(infer_device_open(NULL, &device));
    check(infer_buffer_create(device, "weight", INFER_TYPE_F32, INFER_SHAPE(WIDTH), &weight));
    check(infer_buffer_write(weight, 0, weight_data, sizeof weight_data));

    /* Building computes nothing, and a mistake in it shows when the graph runs. */
    infer_graph *graph;
    check(infer_graph_create(&graph));
    infer_tensor *x = infer_input(graph, INFER_TYPE_F32, INFER_SHAPE(WIDTH));
    infer_tensor *scale = infer_use_buffer(graph, weight);
    infer_tensor *y = infer_mul(infer_rms_norm(x, 1e-6F), scale);
    infer_tensor_set_output(infer_tensor_set_name(y, "y"));

    infer_context *context;
    check(infer_context_create(device, NULL, &context));
    infer_binding input = {x, x_data, sizeof x_data};
    infer_run_options run = INFER_RUN_OPTIONS_INIT;
    run.inputs = &input;
    run.input_count = 1;
    run.tokens = 1;
    check(infer_context_run(context, graph, &run));

    float result[WIDTH];
    check(infer_context_read(context, y, result, sizeof result));
    printf("%.3f %.3f %.3f %.3f\n", result[0], result[1], result[2], result[3]);

    infer_context_free(context);
    infer_graph_free(graph);
    infer_buffer_free(weight);
    infer_device_close(device);
    return EXIT_SUCCESS;
}
