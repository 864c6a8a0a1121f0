/* Only in the static program. A library that it loaded would bring a second C library, so it loads none. */
#include <stddef.h>

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's --wrap chooses these names */
void *__wrap_dlopen(const char *name, int flags);
const char *__wrap_dlerror(void);

void *__wrap_dlopen(const char *name, int flags)
{
	return NULL;
}

const char *__wrap_dlerror(void)
{
	return "this is the static build, which loads no library; use the ordinary one";
}
/* NOLINTEND(bugprone-reserved-identifier) */
