#ifndef ANALYZER_COMMANDS_HELP_H
#define ANALYZER_COMMANDS_HELP_H

extern const char help_text[];

#endif
