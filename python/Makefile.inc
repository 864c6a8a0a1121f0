packagedir = $(pythondir)/inquest
package_DATA = python/inquest/__init__.py
package_DATA += python/inquest/_dump.py
package_DATA += python/inquest/_errors.py
package_DATA += python/inquest/_handle.py
package_DATA += python/inquest/_library.py
package_DATA += python/inquest/_object.py
package_DATA += python/inquest/py.typed
EXTRA_DIST += $(package_DATA)

# The package finds the library through a relative link, which holds under any prefix and DESTDIR.
install-data-hook:
	ln -sfr "$(DESTDIR)$(libdir)/libinquest.so.0" "$(DESTDIR)$(packagedir)/libinquest.so.0"

uninstall-hook:
	rm -rf "$(DESTDIR)$(packagedir)/libinquest.so.0" "$(DESTDIR)$(packagedir)/__pycache__"
