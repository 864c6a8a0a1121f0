#include "cli/subcommand.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "cli/escape.h"

void reject_usage(const struct subcommand *command, const char *problem, const char *word)
{
	emit(stderr, "inquest: %s%s; see 'inquest %s --help'\n", problem, word, command->name);
	exit(INQUEST_USAGE);
}

int next_own_option(struct subcommand *command, int argc, char **argv)
{
	struct options *opening = &command->opening;

	if (!opening->settings)
		opening->settings = checked(calloc((size_t)argc, sizeof(*opening->settings)));
	for (;;) {
		int index = 0, option = getopt_long(argc, argv, command->letters, command->options, &index);

		switch (option) {
		case 't':
		case OPENING_OPTION:
			opening->settings[opening->setting_count++] =
				(struct passed_option){ option == 't' ? "btf" : command->options[index].name,
							optarg };
			break;
		case 'f':
		case JSON_OPTION:
			command->format = option == 'f' ? optarg : "json";
			break;
		case 'h':
			fputs(command->usage, stdout);
			exit(INQUEST_COMPLETE);
		case ':':
			reject_usage(command, "this option needs a value: ", argv[optind - 1]);
		case '?':
			reject_usage(command, "there is no option ", argv[optind - 1]);
		default:
			return option;
		}
	}
}

bool finish_output(void)
{
	if (!fflush(stdout) && !ferror(stdout))
		return true;
	complain("cannot write the output: %s", strerror(errno));
	return false;
}
