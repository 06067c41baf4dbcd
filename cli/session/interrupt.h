/* One Ctrl-C as an event to poll for. Later ones end the program as usual. */
#pragma once

/* A descriptor that becomes readable at SIGINT. It is -1 if that is ignored or cannot be caught. */
int interrupt_catch(void);
/* Drops a SIGINT that has come, and sets `*fd` to -1, which it may be already. */
void interrupt_release(int *fd);
