/* The type graph as DWARF. */
#include <dwarf.h>

#include "core/export/entries.h"

static unsigned encoding_of(const struct type *type)
{
	if (type->kind != TYPE_INTEGER)
		return type->kind == TYPE_BOOL ? DW_ATE_boolean : DW_ATE_float;
	if (type->size == 1)
		return type->is_signed ? DW_ATE_signed_char : DW_ATE_unsigned_char;
	return type->is_signed ? DW_ATE_signed : DW_ATE_unsigned;
}

static void write_base_type(struct entry_writer *writer, const struct type *type)
{
	entry_begin(writer, DW_TAG_base_type, false);
	entry_name(writer, type->name);
	entry_number(writer, DW_AT_byte_size, type->size);
	entry_number(writer, DW_AT_encoding, encoding_of(type));
	entry_end(writer);
}

static void write_field(struct entry_writer *writer, const struct member *field)
{
	entry_begin(writer, DW_TAG_member, false);
	entry_name(writer, field->name);
	entry_type(writer, field->type);
	if (field->bit_size) {
		entry_number(writer, DW_AT_bit_size, field->bit_size);
		entry_number(writer, DW_AT_data_bit_offset, field->bit_offset);
	} else {
		entry_number(writer, DW_AT_data_member_location, field->bit_offset / 8);
	}
	entry_end(writer);
}

static void write_constant(struct entry_writer *writer, const struct member *constant, bool is_signed)
{
	entry_begin(writer, DW_TAG_enumerator, false);
	entry_name(writer, constant->name);
	if (is_signed)
		put_sleb(entry_attribute(writer, DW_AT_const_value, DW_FORM_sdata), (int64_t)constant->value);
	else
		entry_number(writer, DW_AT_const_value, constant->value);
	entry_end(writer);
}

static void write_tagged_type(struct entry_writer *writer, const struct type *type, unsigned tag)
{
	struct member_list members = type->incomplete ? (struct member_list){ 0 } : type_members(type);

	entry_begin(writer, tag, members.count);
	entry_name(writer, type->name);
	if (type->incomplete)
		entry_flag(writer, DW_AT_declaration);
	else
		entry_number(writer, DW_AT_byte_size, type->size);
	entry_end(writer);
	FOR_EACH_IN(member, members) {
		if (type->kind == TYPE_ENUM)
			write_constant(writer, member, type->is_signed);
		else
			write_field(writer, member);
	}
	if (members.count)
		children_end(writer);
}

static void write_array(struct entry_writer *writer, const struct type *type)
{
	entry_begin(writer, DW_TAG_array_type, true);
	entry_type(writer, type->target);
	entry_end(writer);
	entry_begin(writer, DW_TAG_subrange_type, false);
	/* Without a bound it is a flexible array, which GDB prints by its address. */
	if (type->length)
		entry_number(writer, DW_AT_upper_bound, type->length - 1);
	entry_end(writer);
	children_end(writer);
}

void parameters_end(struct entry_writer *writer, const struct type *function)
{
	if (function->variadic) {
		entry_begin(writer, DW_TAG_unspecified_parameters, false);
		entry_end(writer);
	}
	children_end(writer);
}

static void write_function_type(struct entry_writer *writer, const struct type *type)
{
	struct member_list parameters = type_members(type);

	entry_begin(writer, DW_TAG_subroutine_type, true);
	entry_flag(writer, DW_AT_prototyped);
	entry_type(writer, type->target);
	entry_end(writer);
	FOR_EACH_IN(parameter, parameters) {
		entry_begin(writer, DW_TAG_formal_parameter, false);
		entry_type(writer, parameter->type);
		entry_end(writer);
	}
	parameters_end(writer, type);
}

static void write_derived_type(struct entry_writer *writer, const struct type *type, unsigned tag)
{
	entry_begin(writer, tag, false);
	if (type->kind == TYPE_TYPEDEF)
		entry_name(writer, type->name);
	if (type->kind == TYPE_POINTER)
		entry_number(writer, DW_AT_byte_size, type->size);
	entry_type(writer, type->target);
	entry_end(writer);
}

static unsigned qualifier_tag(const char *name)
{
	if (equal(name, "const"))
		return DW_TAG_const_type;
	return equal(name, "volatile") ? DW_TAG_volatile_type : DW_TAG_restrict_type;
}

void write_type(struct entry_writer *writer, const struct type *type)
{
	switch (type->kind) {
	case TYPE_VOID: /* one that stands for a damaged type */
		entry_begin(writer, DW_TAG_unspecified_type, false);
		entry_name(writer, type->name);
		entry_end(writer);
		break;
	case TYPE_INTEGER:
	case TYPE_BOOL:
	case TYPE_FLOAT:
		write_base_type(writer, type);
		break;
	case TYPE_ENUM:
		write_tagged_type(writer, type, DW_TAG_enumeration_type);
		break;
	case TYPE_STRUCT:
		write_tagged_type(writer, type, DW_TAG_structure_type);
		break;
	case TYPE_UNION:
		write_tagged_type(writer, type, DW_TAG_union_type);
		break;
	case TYPE_ARRAY:
		write_array(writer, type);
		break;
	case TYPE_FUNCTION:
		write_function_type(writer, type);
		break;
	case TYPE_POINTER:
		write_derived_type(writer, type, DW_TAG_pointer_type);
		break;
	case TYPE_TYPEDEF:
		write_derived_type(writer, type, DW_TAG_typedef);
		break;
	case TYPE_QUALIFIER:
		write_derived_type(writer, type, qualifier_tag(type->name));
		break;
	}
}
