#include "model/chat/render.h"

#include "model/chat/builtins.h"
#include "model/chat/print.h"

/* A loop's pass, a macro's call and a captured block each have one. A macro may outlive it, so it is not on the stack.
 */
struct scope {
    struct sandbox *box;
    struct scope *parent;
    struct value variables; /* a dict */
};

struct macro {
    const struct node *node;
    struct scope *scope;
};

enum flow { FLOW_NEXT, FLOW_BREAK, FLOW_CONTINUE };

static struct scope *new_scope(struct scope *parent)
{
    struct scope *scope = sandbox_alloc(parent->box, 1, sizeof *scope);
    *scope = (struct scope){parent->box, parent, EMPTY(DICT)};
    return scope;
}

/* Keeps the room, so that a loop's passes cost no memory. */
static void clear_scope(struct scope *scope)
{
    for (; scope->variables.size; scope->variables.size--)
        scope->variables.items[scope->variables.size - 1] = EMPTY(ABSENT);
}

static struct value function_of(enum node_kind kind, struct value name)
{
    const struct builtin *function = builtin_find(kind, name);
    return function ? (struct value){FUNCTION, .function = function}
                    : (struct value){UNDEFINED, name.size, .chars = name.chars};
}

/* In Jinja a dict's methods hide its keys, so `schema.items` is not `schema['items']`. Prompts show it. */
static bool is_dict_method(struct value of, struct value name)
{
    return of.kind == DICT && (string_is(name, "items") || string_is(name, "keys") || string_is(name, "values"));
}

static struct value look_up(struct scope *scope, struct value name)
{
    for (; scope; scope = scope->parent) {
        struct value value = dict_get(scope->box, scope->variables, name);
        if (value.kind != ABSENT)
            return value;
    }
    return function_of(NODE_CALL, name);
}

// NOLINTBEGIN(misc-no-recursion): the sandbox limits the depth
static struct value evaluate(struct scope *scope, const struct node *node);
static enum flow execute(struct scope *scope, const struct node *node, struct value *out);

static struct value capture(struct scope *scope, const struct node *statements)
{
    struct value out = EMPTY(STRING);
    execute(scope, statements, &out);
    return out;
}

static struct value call_macro(const struct macro *macro, const struct call *call)
{
    struct scope *scope = new_scope(macro->scope);
    size_t index = 0, used = 0;
    for (const struct node *parameter = macro->node->a; parameter; parameter = parameter->next, index++) {
        struct value name = parameter->value;
        struct value value =
            index < call->positional.size ? call->positional.items[index] : dict_get(call->box, call->keywords, name);
        used += value.kind != ABSENT;
        if (value.kind == ABSENT)
            value = parameter->a ? evaluate(scope, parameter->a)
                                 : (struct value){UNDEFINED, name.size, .chars = name.chars};
        dict_set(call->box, &scope->variables, name, value);
    }
    if (used < call->positional.size + call->keywords.size / 2)
        RUN_ERROR(call->box, "the macro '%s' does not take these arguments",
                  SHOW_STRING(call->box, macro->node->value));
    return capture(scope, macro->node->b);
}

static struct value evaluate_call(struct scope *scope, const struct node *node, struct value self)
{
    struct call call = {scope->box, node->builtin, self, EMPTY(LIST), EMPTY(DICT), {{0}}};
    for (const struct node *argument = node->b; argument; argument = argument->next)
        if (argument->kind == NODE_KEYWORD)
            dict_set(call.box, &call.keywords, argument->value, evaluate(scope, argument->a));
        else
            append_item(call.box, &call.positional, evaluate(scope, argument));
    if (node->kind == NODE_CALL && self.kind == MACRO)
        return call_macro(self.macro, &call);
    if (node->kind == NODE_CALL && node->a->kind == NODE_NAME && self.kind == UNDEFINED)
        UNSUPPORTED(call.box, "the function '%s' is not supported", SHOW_STRING(call.box, node->a->value));
    if (node->kind == NODE_CALL)
        call.builtin = expect_kind(call.box, "a call", self, FUNCTION).function;
    return builtin_call(call, node->kind, node->value);
}

static struct value evaluate_list(struct scope *scope, const struct node *node)
{
    struct value list = EMPTY(node->value.kind);
    for (const struct node *item = node->a; item; item = item->next) {
        struct value value = evaluate(scope, item);
        if (list.kind == DICT) {
            item = item->next;
            dict_set(scope->box, &list, value, evaluate(scope, item));
        } else {
            append_item(scope->box, &list, value);
        }
    }
    return list;
}

static struct value evaluate_bound(struct scope *scope, const struct node *node)
{
    return node ? evaluate(scope, node) : EMPTY(NONE);
}

/* For the nodes that begin by evaluating `node->a`. */
static struct value apply(struct scope *scope, const struct node *node, struct value a)
{
    switch (node->kind) {
    case NODE_ATTRIBUTE:
        return is_dict_method(a, node->value) ? function_of(NODE_METHOD, node->value)
                                              : subscript(scope->box, a, node->value);
    case NODE_ITEM:
        return subscript(scope->box, a, evaluate(scope, node->b));
    case NODE_SLICE:
        return slice(scope->box, a, evaluate_bound(scope, node->b), evaluate_bound(scope, node->c),
                     evaluate_bound(scope, node->d));
    case NODE_NOT:
        return BOOLEAN_OF(!is_true(a));
    case NODE_AND:
    case NODE_OR:
        return is_true(a) == (node->kind == NODE_OR) ? a : evaluate(scope, node->b);
    case NODE_OPERATOR:
        return operate(scope->box, node->op, a, evaluate(scope, node->b));
    case NODE_CHOICE:
        return is_true(a) || node->c ? evaluate(scope, is_true(a) ? node->b : node->c) : EMPTY(UNDEFINED);
    default:
        return evaluate_call(scope, node, a);
    }
}

static struct value evaluate(struct scope *scope, const struct node *node)
{
    scope->box->line = node->line;
    sandbox_enter(scope->box);
    struct value value = node->kind == NODE_LITERAL   ? node->value
                         : node->kind == NODE_NAME    ? look_up(scope, node->value)
                         : node->kind == NODE_LIST    ? evaluate_list(scope, node)
                         : node->kind == NODE_CAPTURE ? capture(new_scope(scope), node->a)
                                                      : apply(scope, node, evaluate(scope, node->a));
    sandbox_leave(scope->box);
    return value;
}

static void assign(struct scope *scope, const struct node *target, struct value value)
{
    struct sandbox *box = scope->box;
    if (target->kind == NODE_NAME) {
        dict_set(box, &scope->variables, target->value, value);
    } else if (target->kind == NODE_ATTRIBUTE) {
        dict_set(box, expect_kind(box, "setting an attribute", evaluate(scope, target->a), NAMESPACE).fields,
                 target->value, value);
    } else if (target->kind == NODE_LIST) {
        struct value items = list_from(box, value);
        size_t index = 0;
        for (target = target->a; target && index < items.size; target = target->next)
            assign(scope, target, items.items[index++]);
        if (target || index < items.size)
            RUN_ERROR(box, "%u values do not match the names to set", items.size);
    } else {
        SYNTAX_ERROR(box, "only a name or a namespace's attribute can be set");
    }
}

static void execute_for(struct scope *outer, const struct node *node, struct value *out)
{
    struct sandbox *box = outer->box;
    struct scope *scope = new_scope(outer);
    struct loop *loop = sandbox_alloc(box, 1, sizeof *loop);
    struct value all = list_from(box, evaluate(outer, node->b));
    loop->items = node->c ? EMPTY(LIST) : all;
    for (size_t i = 0; node->c && i < all.size; i++) {
        assign(scope, node->a, all.items[i]);
        if (is_true(evaluate(scope, node->c)))
            append_item(box, &loop->items, all.items[i]);
    }
    for (struct value name = STRING_OF(box, "loop"); loop->index < loop->items.size; loop->index++) {
        clear_scope(scope);
        dict_set(box, &scope->variables, name, (struct value){LOOP, .loop = loop});
        assign(scope, node->a, loop->items.items[loop->index]);
        if (execute(scope, node->d, out) == FLOW_BREAK)
            break;
    }
}

static enum flow execute(struct scope *scope, const struct node *node, struct value *out)
{
    struct sandbox *box = scope->box;
    enum flow flow = FLOW_NEXT;
    sandbox_enter(box);
    for (; node && flow == FLOW_NEXT; node = node->next) {
        if (node->kind == NODE_OUTPUT) {
            append(box, out, print_value(box, evaluate(scope, node->a)));
        } else if (node->kind == NODE_IF) {
            flow = execute(scope, is_true(evaluate(scope, node->a)) ? node->b : node->c, out);
        } else if (node->kind == NODE_FOR) {
            execute_for(scope, node, out);
        } else if (node->kind == NODE_SET) {
            assign(scope, node->a, evaluate(scope, node->b));
        } else if (node->kind == NODE_MACRO) {
            struct macro *macro = sandbox_alloc(box, 1, sizeof *macro);
            *macro = (struct macro){node, scope};
            dict_set(box, &scope->variables, node->value, (struct value){MACRO, .macro = macro});
        } else {
            flow = node->kind == NODE_BREAK ? FLOW_BREAK : FLOW_CONTINUE;
        }
    }
    sandbox_leave(box);
    return flow;
}
// NOLINTEND(misc-no-recursion)

struct value render(struct sandbox *box, const struct node *statements, struct value variables)
{
    return capture(new_scope(&(struct scope){box, NULL, variables}), statements);
}
