"""Where a file was loaded, according to a memory map."""

from crash_harness.diagnose.unwinding.address_space import AddressSpace, regions_of


def place_of(address, *mappings):
    lines = [f"{span} {access}p {offset:08x} 08:01 7 /lib/addon.node" for span, access, offset in mappings]
    return AddressSpace(regions_of(lines)).place_of(address)


def test_a_plain_mapping_of_a_library_just_below_it_does_not_move_its_load_address():
    whole_file = ("100000-300000", "r--", 0)
    loaded = [("300000-340000", "r--", 0), ("340000-480000", "r-x", 0x40000)]
    assert place_of(0x340010, whole_file, *loaded) == ("/lib/addon.node", 0x40010)


def test_the_segments_of_a_small_library_may_all_start_in_its_first_page():
    loaded = [("300000-301000", "r--", 0), ("301000-302000", "r-x", 0), ("302000-500000", "---", 0x2000)]
    assert place_of(0x301010, *loaded) == ("/lib/addon.node", 0x1010)
    assert place_of(0x500010, *loaded, ("500000-501000", "rw-", 0)) == ("/lib/addon.node", 0x200010)
