# bash completion for inquest. Options and commands come from the program's own help, and no dump is opened.

_inquest_options() {
	"$@" 2>/dev/null | grep -oE -- '--[a-z][-a-z]*'
}

_inquest() {
	local program=$1 current=$2 previous=$3 words word last='' subcommand='' target='' command=''

	for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
		case $last in
		-[cfjot] | --btf | --declarations | --dump | --elf | --format | --kernel | --module-btf | --part | --raw | \
			--reader | --script | --symbols | --sysroot) ;;
		*)
			case $word,$target$subcommand in
			triage, | diff,) subcommand=$word ;;
			--live,*) target=$word ;;
			-*) ;;
			*,) target=$word ;;
			*) command=${command:-$word} ;;
			esac
			;;
		esac
		last=$word
	done

	case $previous,$subcommand,$current in
	-f,triage,*) words='text json csv junit markdown html' ;;
	-f,* | --format,*) words='text json csv' ;;
	--reader,*) words='builtin libkdumpfile' ;;
	--raw,*) words='x86_64 arm64 mips mipsel mips64 mips64el i386 arm riscv32' ;;
	*,?*,-*) words=$(_inquest_options "$program" "$subcommand" --help) ;;
	*,,-*) words=$(if [[ $command ]]; then _inquest_options "$program" help "$command"; else _inquest_options "$program" --help; fi) ;;
	-t,* | --btf,* | --declarations,* | --elf,* | --module-btf,* | --part,* | --script,* | --symbols,* | --sysroot,*) ;;
	*) [[ $target && ! $command ]] && words=$("$program" --json help | grep -o '"usage":"[a-z-]*' | cut -d '"' -f 4) ;;
	esac
	mapfile -t COMPREPLY < <(compgen -W "${words:-}" -- "$current" | sort -u)
	if [[ ! $target$subcommand && ! ${words:-} ]]; then
		mapfile -t COMPREPLY < <(compgen -W 'triage diff help' -- "$current"; compgen -f -- "$current")
	fi
}

complete -o default -o filenames -F _inquest inquest
