#include "model/chat/parser.h"

#include "base/util.h"
#include "model/chat/builtins.h"
#include "model/chat/lexer.h"

enum precedence { OR = 1, AND, NOT, COMPARISON, SUM, CONCATENATION, PRODUCT };

static const struct infix {
    const char *word;
    enum precedence precedence;
    enum operator_kind op;
} infixes[] = {
    {"or", OR, 0},
    {"and", AND, 0},
    {"==", COMPARISON, OPERATOR_EQ},
    {"!=", COMPARISON, OPERATOR_NE},
    {"<", COMPARISON, OPERATOR_LT},
    {"<=", COMPARISON, OPERATOR_LE},
    {">", COMPARISON, OPERATOR_GT},
    {">=", COMPARISON, OPERATOR_GE},
    {"in", COMPARISON, OPERATOR_IN},
    {"not", COMPARISON, OPERATOR_NOT_IN},
    {"+", SUM, OPERATOR_ADD},
    {"-", SUM, OPERATOR_SUBTRACT},
    {"~", CONCATENATION, OPERATOR_JOIN},
    {"*", PRODUCT, OPERATOR_MULTIPLY},
    {"/", PRODUCT, OPERATOR_DIVIDE},
    {"//", PRODUCT, OPERATOR_FLOOR_DIVIDE},
    {"%", PRODUCT, OPERATOR_MODULO},
};

static struct node *new_node(struct cursor *in, enum node_kind kind, struct node *a)
{
    struct node *node = sandbox_alloc(in->box, 1, sizeof *node);
    *node = (struct node){kind, in->box->line, .a = a};
    return node;
}

static struct node *with_value(struct node *node, struct value value)
{
    node->value = value;
    node->value.capacity = 0; /* threads share a template, so none may grow its strings in place */
    return node;
}

static struct value take_name(struct cursor *in)
{
    if (in->at->kind != LEXEME_NAME)
        cursor_fail(in, "a name");
    return cursor_take(in);
}

static void refuse(struct cursor *in, const char *word, const char *what)
{
    if (cursor_accept(in, word))
        UNSUPPORTED(in->box, "%s is not supported", what);
}

// NOLINTBEGIN(misc-no-recursion): the sandbox limits the depth
static struct node *parse_expression(struct cursor *in);

static struct node *parse_arguments(struct cursor *in)
{
    struct node *first = NULL;
    for (struct node **last = &first; cursor_next_item(in, !first, ")"); last = &(*last)->next) {
        refuse(in, "*", "unpacking with '*'");
        refuse(in, "**", "unpacking with '**'");
        *last = parse_expression(in);
        if ((*last)->kind == NODE_NAME && cursor_accept(in, "=")) {
            (*last)->kind = NODE_KEYWORD;
            (*last)->a = parse_expression(in);
        }
    }
    return first;
}

/* `first` is an item that has been parsed already, or NULL. */
static struct node *parse_list(struct cursor *in, enum kind kind, struct node *first, const char *close)
{
    struct node *list = with_value(new_node(in, NODE_LIST, first), EMPTY(kind));
    struct node **last = first ? &first->next : &list->a;
    for (; cursor_next_item(in, last == &list->a, close); last = &(*last)->next) {
        *last = parse_expression(in);
        if (kind == DICT) {
            cursor_expect(in, ":");
            last = &(*last)->next;
            *last = parse_expression(in);
        }
    }
    return list;
}

static struct node *parse_primary(struct cursor *in)
{
    if (cursor_accept(in, "["))
        return parse_list(in, LIST, NULL, "]");
    if (cursor_accept(in, "{"))
        return parse_list(in, DICT, NULL, "}");
    if (cursor_accept(in, "(")) {
        struct node *first = cursor_sees(in, ")") ? NULL : parse_expression(in);
        return first && cursor_accept(in, ")") ? first : parse_list(in, TUPLE, first, ")");
    }
    if (in->at->kind != LEXEME_LITERAL && in->at->kind != LEXEME_NAME)
        cursor_fail(in, "an expression");
    bool is_name = in->at->kind == LEXEME_NAME;
    struct value value = cursor_take(in);
    while (!is_name && value.kind == STRING && in->at->kind == LEXEME_LITERAL && in->at->value.kind == STRING)
        append(in->box, &value, cursor_take(in));
    static const char *const constants[] = {"false", "False", "true", "True", "none", "None"};
    for (size_t i = 0; is_name && i < COUNT_OF(constants); i++)
        if (string_is(value, constants[i]))
            return with_value(new_node(in, NODE_LITERAL, NULL), i < 4 ? BOOLEAN_OF(i / 2) : EMPTY(NONE));
    return with_value(new_node(in, is_name ? NODE_NAME : NODE_LITERAL, NULL), value);
}

static struct node *parse_subscript(struct cursor *in, struct node *operand)
{
    struct node *node = new_node(in, NODE_ITEM, operand), **bounds[] = {&node->c, &node->d};
    node->b = cursor_sees(in, ":") ? NULL : parse_expression(in);
    for (size_t i = 0; i < COUNT_OF(bounds) && cursor_accept(in, ":"); i++) {
        node->kind = NODE_SLICE;
        *bounds[i] = cursor_sees(in, ":") || cursor_sees(in, "]") ? NULL : parse_expression(in);
    }
    cursor_expect(in, "]");
    return node;
}

static struct node *parse_postfix(struct cursor *in)
{
    for (struct node *node = parse_primary(in);;) {
        if (cursor_accept(in, "[")) {
            node = parse_subscript(in, node);
        } else if (cursor_accept(in, ".")) {
            node = with_value(new_node(in, NODE_ATTRIBUTE, node),
                              in->at->kind == LEXEME_LITERAL ? cursor_take(in) : take_name(in));
        } else if (cursor_accept(in, "(")) {
            node = node->kind == NODE_ATTRIBUTE ? node : new_node(in, NODE_CALL, node);
            node->kind = node->kind == NODE_ATTRIBUTE ? NODE_METHOD : NODE_CALL;
            node->builtin = builtin_find(NODE_METHOD, node->value);
            node->b = parse_arguments(in);
        } else {
            return node;
        }
    }
}

static struct node *parse_builtin(struct cursor *in, enum node_kind kind, struct node *operand)
{
    struct node *node = with_value(new_node(in, kind, operand), take_name(in));
    node->builtin = builtin_find(kind, node->value);
    bool ends = cursor_sees(in, "and") || cursor_sees(in, "or") || cursor_sees(in, "if") || cursor_sees(in, "else");
    bool is_value = in->at->kind == LEXEME_NAME || in->at->kind == LEXEME_LITERAL || cursor_sees(in, "[");
    if (cursor_accept(in, "("))
        node->b = parse_arguments(in);
    else if (kind == NODE_TEST && is_value && !ends) /* as in "is sameas false" */
        node->b = parse_postfix(in);
    return node;
}

static struct node *parse_filters(struct cursor *in, struct node *node)
{
    for (;;) {
        if (cursor_accept(in, "|"))
            node = parse_builtin(in, NODE_FILTER, node);
        else if (!cursor_accept(in, "is"))
            return node;
        else if (cursor_accept(in, "not"))
            node = new_node(in, NODE_NOT, parse_builtin(in, NODE_TEST, node));
        else
            node = parse_builtin(in, NODE_TEST, node);
    }
}

static struct node *parse_signed(struct cursor *in)
{
    bool minus = cursor_accept(in, "-");
    if (!minus && !cursor_accept(in, "+"))
        return parse_postfix(in);
    struct node *node = new_node(in, NODE_OPERATOR, with_value(new_node(in, NODE_LITERAL, NULL), INTEGER_OF(0)));
    node->op = minus ? OPERATOR_SUBTRACT : OPERATOR_ADD;
    node->b = parse_postfix(in);
    return node;
}

/* Takes the operators that bind at least as tightly as `least`. */
static struct node *parse_infix(struct cursor *in, enum precedence least)
{
    sandbox_enter(in->box);
    struct node *node = least <= NOT && cursor_accept(in, "not") ? new_node(in, NODE_NOT, parse_infix(in, NOT))
                                                                 : parse_filters(in, parse_signed(in));
    refuse(in, "**", "the operator '**'");
    for (const struct infix *infix = infixes, *previous = NULL; infix < infixes + COUNT_OF(infixes);) {
        if (infix->precedence < least || !cursor_accept(in, infix->word)) {
            infix++;
            continue;
        }
        if (previous && previous->precedence == COMPARISON && infix->precedence == COMPARISON)
            UNSUPPORTED(in->box, "a chain of comparisons is not supported");
        if (infix->op == OPERATOR_NOT_IN)
            cursor_expect(in, "in");
        node = new_node(in,
                        infix->precedence == OR    ? NODE_OR
                        : infix->precedence == AND ? NODE_AND
                                                   : NODE_OPERATOR,
                        node);
        node->op = infix->op;
        node->b = parse_infix(in, infix->precedence + 1);
        previous = infix;
        infix = infixes;
    }
    sandbox_leave(in->box);
    return node;
}

static struct node *parse_expression(struct cursor *in)
{
    sandbox_enter(in->box);
    struct node *node = parse_infix(in, OR);
    while (cursor_accept(in, "if")) {
        struct node *choice = new_node(in, NODE_CHOICE, parse_infix(in, OR));
        choice->b = node;
        choice->c = cursor_accept(in, "else") ? parse_expression(in) : NULL;
        node = choice;
    }
    sandbox_leave(in->box);
    return node;
}

/* An expression or a tuple without brackets, and the end of its tag. */
static struct node *parse_to_close(struct cursor *in, const char *close)
{
    struct node *first = parse_expression(in);
    return cursor_accept(in, close) ? first : parse_list(in, TUPLE, first, close);
}

/* What a loop or `set` assigns to: a name, a namespace's attribute, or a tuple of them. */
static struct node *parse_target(struct cursor *in)
{
    struct node *first = parse_postfix(in);
    for (struct node *last = first; cursor_accept(in, ","); last = last->next)
        last->next = parse_postfix(in);
    return first->next ? with_value(new_node(in, NODE_LIST, first), EMPTY(TUPLE)) : first;
}

static struct node *parse_statement(struct cursor *in, bool in_loop);

/* Statements up to the end, or up to the name of a tag that closes a block. */
static struct node *parse_statements(struct cursor *in, bool in_loop)
{
    static const char *const closers[] = {"elif",   "else",     "endif",     "endfor",
                                          "endset", "endmacro", "endfilter", "endgeneration"};
    struct node *first = NULL;
    for (struct node **last = &first; in->at->kind != LEXEME_END; last = &(*last)->next) {
        if (cursor_accept(in, "{{")) {
            *last = new_node(in, NODE_OUTPUT, parse_to_close(in, "}}"));
        } else if (!cursor_accept(in, "{%")) {
            *last = new_node(in, NODE_OUTPUT, with_value(new_node(in, NODE_LITERAL, NULL), cursor_take(in)));
        } else {
            for (size_t i = 0; i < COUNT_OF(closers); i++)
                if (cursor_sees(in, closers[i]))
                    return first;
            sandbox_enter(in->box);
            *last = parse_statement(in, in_loop);
            sandbox_leave(in->box);
            cursor_expect(in, "%}");
        }
    }
    return first;
}

/* From the end of a block's first tag to the name in its last, which is `closer` unless that is NULL. */
static struct node *parse_body(struct cursor *in, bool in_loop, const char *closer)
{
    cursor_accept(in, ":");
    cursor_expect(in, "%}");
    struct node *body = parse_statements(in, in_loop);
    if (closer)
        cursor_expect(in, closer);
    return body;
}

static struct node *parse_if(struct cursor *in, bool in_loop)
{
    struct node *first = NULL, **last = &first;
    do {
        *last = new_node(in, NODE_IF, parse_expression(in));
        (*last)->b = parse_body(in, in_loop, NULL);
        last = &(*last)->c;
    } while (cursor_accept(in, "elif"));
    if (cursor_accept(in, "else"))
        *last = parse_body(in, in_loop, NULL);
    cursor_expect(in, "endif");
    return first;
}

static struct node *parse_for(struct cursor *in)
{
    struct node *node = new_node(in, NODE_FOR, parse_target(in));
    cursor_expect(in, "in");
    node->b = parse_infix(in, OR);
    node->c = cursor_accept(in, "if") ? parse_expression(in) : NULL;
    refuse(in, "recursive", "a recursive loop");
    node->d = parse_body(in, true, NULL);
    refuse(in, "else", "'else' in a loop");
    cursor_expect(in, "endfor");
    return node;
}

static struct node *parse_set(struct cursor *in)
{
    struct node *node = new_node(in, NODE_SET, parse_target(in));
    if (cursor_accept(in, "=")) {
        struct node *last = node->b = parse_expression(in);
        for (; cursor_accept(in, ","); last = last->next)
            last->next = parse_expression(in);
        if (last != node->b)
            node->b = with_value(new_node(in, NODE_LIST, node->b), EMPTY(TUPLE));
        return node;
    }
    struct node *capture = new_node(in, NODE_CAPTURE, NULL);
    node->b = parse_filters(in, capture);
    capture->a = parse_body(in, false, "endset");
    return node;
}

static struct node *parse_macro(struct cursor *in)
{
    struct node *node = with_value(new_node(in, NODE_MACRO, NULL), take_name(in));
    cursor_expect(in, "(");
    node->a = parse_arguments(in);
    for (const struct node *parameter = node->a; parameter; parameter = parameter->next)
        if (parameter->kind != NODE_NAME && parameter->kind != NODE_KEYWORD)
            SYNTAX_ERROR(in->box, "a macro's parameter must be a name");
    node->b = parse_body(in, false, "endmacro");
    return node;
}

static struct node *parse_statement(struct cursor *in, bool in_loop)
{
    struct value name = take_name(in);
    if (string_is(name, "if"))
        return parse_if(in, in_loop);
    if (string_is(name, "for"))
        return parse_for(in);
    if (string_is(name, "set"))
        return parse_set(in);
    if (string_is(name, "macro"))
        return parse_macro(in);
    if (string_is(name, "generation")) /* transformers marks the assistant's words with it, for training */
        return new_node(in, NODE_OUTPUT, new_node(in, NODE_CAPTURE, parse_body(in, false, "endgeneration")));
    if (string_is(name, "filter")) {
        struct node *capture = new_node(in, NODE_CAPTURE, NULL);
        struct node *node = new_node(in, NODE_OUTPUT, parse_filters(in, parse_builtin(in, NODE_FILTER, capture)));
        capture->a = parse_body(in, false, "endfilter");
        return node;
    }
    if (!string_is(name, "break") && !string_is(name, "continue"))
        UNSUPPORTED(in->box, "the tag '%s' is not supported", SHOW_STRING(in->box, name));
    if (!in_loop)
        SYNTAX_ERROR(in->box, "'%s' is outside a loop", SHOW_STRING(in->box, name));
    return new_node(in, string_is(name, "break") ? NODE_BREAK : NODE_CONTINUE, NULL);
}

static struct value parse_json(struct cursor *in)
{
    if (cursor_accept(in, "null"))
        return EMPTY(NONE);
    if (cursor_sees(in, "true") || cursor_sees(in, "false"))
        return BOOLEAN_OF(string_is(cursor_take(in), "true"));
    bool minus = cursor_accept(in, "-"), dict = cursor_sees(in, "{");
    if (in->at->kind == LEXEME_LITERAL)
        return minus ? operate(in->box, OPERATOR_SUBTRACT, INTEGER_OF(0), cursor_take(in)) : cursor_take(in);
    if (minus || !cursor_accept(in, dict ? "{" : "["))
        cursor_fail(in, "a JSON value");
    sandbox_enter(in->box);
    struct value container = EMPTY(dict ? DICT : LIST);
    while (cursor_next_item(in, !container.size, dict ? "}" : "]")) {
        struct value item = parse_json(in);
        if (dict) {
            cursor_expect(in, ":");
            dict_set(in->box, &container, item, parse_json(in));
        } else {
            append_item(in->box, &container, item);
        }
    }
    sandbox_leave(in->box);
    return container;
}
// NOLINTEND(misc-no-recursion)

const struct node *parse_template(struct sandbox *box, struct text source)
{
    struct cursor in = lex_template(box, source);
    const struct node *first = parse_statements(&in, false);
    if (in.at->kind != LEXEME_END)
        cursor_fail(&in, "a tag that opens a block");
    return first;
}

struct value parse_json_object(struct sandbox *box, struct text source)
{
    struct cursor in = lex_json(box, source);
    if (!cursor_sees(&in, "{"))
        cursor_fail(&in, "a JSON object");
    struct value object = parse_json(&in);
    if (in.at->kind != LEXEME_END)
        cursor_fail(&in, "the end");
    return object;
}
