# $(call from_conda,FILE,PACKAGES) installs conda-forge's packages in the shell's $prefix, unless
# that has the file.
from_conda = [ -e $$prefix/$(1) ] || \
	micromamba create -q -y -p $$prefix --override-channels -c conda-forge $(2) || exit

# $(call test_releases,ALLOCATOR,PACKAGE,VERSIONS,SO_VERSION) runs the tests among the prerequisites
# with each version's library, and with none of the others that come with it.
test_releases = status=0; \
	for version in $(3); do \
		prefix=$(abspath $(BUILD))/$(1)/$$version; \
		$(call from_conda,lib/lib$(1).so.$(4),$(2)=$$version); \
		mkdir -p $$prefix/only && ln -sf $$prefix/lib/lib$(1)*.so.$(4) $$prefix/only; \
		echo "With $(2) $$version:"; \
		ALLOCATOR_ONLY=$(1) LD_LIBRARY_PATH=$$prefix/only \
			scripts/run-tests.sh $$prefix/logs $(filter %_test,$^) || status=1; \
	done; \
	exit $$status
