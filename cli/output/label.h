/* Text from the target, made fit for a file that another program shows. */
#pragma once

/* UTF-8 of bounded length in any locale, with \xNN for what a terminal would not get either. The
 * caller frees it. */
char *label_of(const char *text);
