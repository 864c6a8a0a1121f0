/* The built-in pager. Output goes straight to the terminal, so short results and slow walks show at once. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "cli/shell.h"

#define PROMPT "-- more: Space, Enter, a for all, q to stop --"
#define CONTROL(letter) ((letter)&0x1f)

struct pager {
	unsigned rows, columns;
	unsigned rows_left, column;
	bool in_colour_code, unlimited, stopped;
};

static char read_key(void)
{
	struct termios before, raw;
	char key = 'q';

	if (tcgetattr(STDIN_FILENO, &before) != 0)
		return key;
	raw = before;
	raw.c_lflag &= ~(tcflag_t)(ICANON | ECHO | ISIG);
	raw.c_cc[VMIN] = 1;
	raw.c_cc[VTIME] = 0;
	tcsetattr(STDIN_FILENO, TCSADRAIN, &raw);
	fputs(PROMPT, stdout);
	fflush(stdout);
	if (read(STDIN_FILENO, &key, 1) != 1)
		key = 'q';
	tcsetattr(STDIN_FILENO, TCSADRAIN, &before);
	printf("\r%*s\r", (int)strlen(PROMPT), "");
	return key;
}

static void wait_for_reader(struct pager *pager)
{
	char key = read_key();

	pager->stopped = key == 'q' || key == CONTROL('c') || key == CONTROL('d');
	pager->unlimited = key == 'a';
	pager->rows_left = key == '\n' || key == '\r' ? 1 : pager->rows - 1;
}

/* Counts the rows of the screen that a line fills. Colour codes and UTF-8's later bytes take no room. */
static void measure(struct pager *pager, char byte)
{
	if (byte == '\033' || pager->in_colour_code) {
		pager->in_colour_code = byte != 'm';
	} else if (byte == '\n') {
		unsigned rows = pager->column ? (pager->column - 1) / pager->columns + 1 : 1;

		pager->rows_left -= rows < pager->rows_left ? rows : pager->rows_left;
		pager->column = 0;
	} else if ((byte & 0xc0) != 0x80) {
		pager->column++;
	}
}

static ssize_t write_paged(void *cookie, const char *text, size_t size)
{
	struct pager *pager = cookie;

	for (size_t i = 0; i < size && !pager->stopped; i++) {
		if (!pager->rows_left && !pager->unlimited)
			wait_for_reader(pager);
		if (!pager->stopped)
			putchar(text[i]);
		measure(pager, text[i]);
	}
	fflush(stdout);
	if (pager->stopped)
		errno = EPIPE;
	return pager->stopped ? 0 : (ssize_t)size;
}

static int close_pager(void *pager)
{
	free(pager);
	return 0;
}

FILE *pager_open(void)
{
	struct winsize size;

	if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0 || size.ws_row < 2 || !size.ws_col)
		return NULL;

	struct pager *pager = checked(malloc(sizeof(*pager)));

	*pager = (struct pager){ size.ws_row, size.ws_col, size.ws_row - 1U };

	FILE *stream = checked(fopencookie(
		pager, "w", (cookie_io_functions_t){ .write = write_paged, .close = close_pager }));

	setlinebuf(stream);
	return stream;
}
