/* ELF notes, which kdump files carry as well. */
#pragma once

#include "formats/source.h"

/* Adds the notes in a range of the source to the image, as far as they make sense, and VMCOREINFO with them.
 */
void notes_read(struct query *q, const struct source *source, struct range range, struct image *image);
