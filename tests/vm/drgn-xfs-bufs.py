"""The address, block, flags and allocation group of each buffer on an XFS data device's LRU (Linux 5.15 to 6.12)."""
# mypy: disable-error-code=import
import json

from drgn import cast, get_default_prog
from drgn.helpers.linux.list import list_for_each_entry
from drgn.helpers.linux.nodemask import for_each_node

prog = get_default_prog()
buffers = []
for sb in list_for_each_entry("struct super_block", prog["super_blocks"].address_of_(), "s_list"):
    if sb.s_type.name.string_() != b"xfs":
        continue
    lru = cast("struct xfs_mount *", sb.s_fs_info).m_ddev_targp.bt_lru
    for node in for_each_node(prog):
        for buffer in list_for_each_entry("struct xfs_buf", lru.node[node].lru.list.address_of_(), "b_lru"):
            buffers.append([hex(buffer.value_()), int(buffer.b_rhash_key), hex(int(buffer.b_flags)),
                            int(buffer.b_pag.pag_agno)])
print(json.dumps(buffers))
