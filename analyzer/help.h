#ifndef ANALYZER_HELP_H
#define ANALYZER_HELP_H

extern const char help_text[];

#endif
