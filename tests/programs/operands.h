/* Variables of every kind for the tests of expressions, which add a main() that evaluates some. */
#pragma once

#include <stddef.h>

typedef unsigned char u8;
typedef long long wide_t;

enum colour {
	RED,
	GREEN = 5,
	BLUE
};
enum sign {
	MINUS = -1,
	PLUS = 1
};

struct link {
	struct link *next;
};

struct flags {
	unsigned one : 1;
	int small : 5;
	unsigned middle : 20;
	unsigned whole : 32;
	unsigned long long narrow : 9;
	unsigned long long broad : 40;
	_Bool truth : 1;
};

struct shape {
	char tag;
	int id;
	union {
		unsigned short halves[2];
		unsigned both;
	};
	struct link link;
	char name[8];
	const char *label;
	enum colour colour;
	double weight;
	u8 address[3];
	short grid[2][3];
	int (*hook)(int);
};

static int twice(int number)
{
	return 2 * number;
}

char c = (char)200;
signed char sc = -100;
unsigned char uc = 250;
short s = -30000;
unsigned short us = 65000;
int i = -123456789, zero;
unsigned u = 4000000000U;
long l = -2000000001L;
unsigned long ul = ~0UL - 6;
wide_t ll = -0x123456789abcdefLL;
unsigned long long ull = 0xfedcba9876543210ULL;
_Bool yes = 1;
float f = 0.1F;
double d = -1234.5678;
long double ld = -2.5L;
enum colour colour = BLUE;
enum sign sign = MINUS;
struct flags flags = { 1, -11, 0xabcde, 0xf0000001, 300, 0xfedcba9876, 1 };
int numbers[8] = { 3, -1, 4, -1, 5, -9, 2, 6 };
int *middle = &numbers[4];
struct shape shapes[2] = {
	{ 'a',
	  7,
	  { { 1, 2 } },
	  { &shapes[1].link },
	  "square",
	  "say \"hi\"\n",
	  GREEN,
	  1.5,
	  { 82, 0, 9 },
	  { { 1, 2, 3 }, { 4, 5, 6 } },
	  twice },
	{ .id = 8, .name = "circle" },
};
struct shape *first = shapes, *nothing;
