/* Globals whose types DWARF describes in more than one way. It is built twice, the second time with -DTWIN.
 */
#include <stdbool.h>

#ifdef TWIN
static const short shared_name[2] = { 7, 8 };
const void *const twin = shared_name;
#else
enum level {
	LOW = -3,
	HIGH = 200
};
enum wide {
	WIDE = 0xfffffff0U
};

struct bits {
	unsigned char first : 3;
	signed char second : 4;
	int third : 17;
	bool flag : 1;
	long long huge : 40;
	enum level level : 9;
};

struct __attribute__((packed)) straddling {
	char lead : 5;
	int across : 30;
	unsigned short tail : 13;
};

typedef struct node {
	union {
		int number;
		struct {
			char letter;
		};
	};
	const struct node *volatile next;
	int (*visit)(struct node *, ...);
	short grid[2][3];
	char rest[];
} node_t;

const struct bits bits = { 5, -3, -60000, true, -400000000000, LOW };
const struct straddling straddling = { 9, -123456789, 8000 };
const node_t node = { { 0x41414141 }, .grid = { { 1, 2, 3 }, { 4, 5, -6 } } };
const enum wide wide = WIDE;
/* DWARF has this name twice, and the symbol table once. */
static const double shared_name __asm__("other_symbol") = 0.5;
const void *const first = &shared_name;

int main(void)
{
	return 0;
}
#endif
