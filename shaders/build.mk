# Compiles each kernel in the variants that it has, and embeds them all.
#
# A variant is named NAME.FORM or NAME.FORM.clock. The form says what the device must have:
# plain, subgroup, integer (subgroups and integer dot products), matrix (cooperative matrices), or
# emulated (see lib/fragments.glsl).

OWN_SHADERC := .deps/shaderc
GLSLC ?= $(firstword $(wildcard $(OWN_SHADERC)/bin/glslc) glslc)
VULKAN_CFLAGS ?= $(if $(wildcard $(OWN_SHADERC)/include/vulkan),-isystem $(OWN_SHADERC)/include)
GLSLC_FLAGS := --target-env=vulkan1.2 -Werror -Ishaders/lib -I$(BUILD)/gen

# $(call glslc_has,EXTENSION): not empty if the compiler knows it.
glslc_has = $(shell printf '\043version 450\n\043extension $(1) : require\nvoid main() {}\n' | \
	$(GLSLC) --target-env=vulkan1.2 -fshader-stage=comp - -o /dev/null 2>/dev/null && echo yes)

MATRIX_KERNELS := $(basename $(notdir $(wildcard shaders/*_matrix.comp)))
FRAGMENT_KERNELS := $(basename $(notdir $(wildcard shaders/*_fragments.comp)))
PLAIN_KERNELS := $(filter-out $(MATRIX_KERNELS) $(FRAGMENT_KERNELS),$(basename $(notdir $(wildcard shaders/*.comp))))
SUBGROUP_KERNELS := $(basename $(notdir $(shell grep -lE '"(reduce|row).glsl"' shaders/*.comp)))
INTEGER_KERNELS := $(basename $(notdir $(shell grep -l '"dot_rows.glsl"' shaders/*.comp)))

FORMS := $(PLAIN_KERNELS:=.plain) $(SUBGROUP_KERNELS:=.subgroup) \
	$(if $(call glslc_has,GL_EXT_integer_dot_product),$(INTEGER_KERNELS:=.integer)) \
	$(if $(call glslc_has,GL_KHR_cooperative_matrix),$(MATRIX_KERNELS:=.matrix) $(FRAGMENT_KERNELS:=.matrix) $(FRAGMENT_KERNELS:=.emulated))
VARIANTS := $(FORMS) $(if $(call glslc_has,GL_EXT_shader_realtime_clock),$(FORMS:=.clock))
SHADER_OBJECTS := $(BUILD)/obj/shaders/embedded.o

# $(call variant_has,VARIANT,WORDS): 1 or 0.
variant_has = $(if $(filter $(2),$(wordlist 2,3,$(subst ., ,$(1)))),1,0)

# GLSL takes no `struct` before a member's type.
$(BUILD)/gen/args.glsl: shaders/args.h
	@mkdir -p $(@D)
	@sed 's/^    struct /    /' $< >$@

.SECONDEXPANSION:
$(BUILD)/spirv/%.inc: shaders/$$(firstword $$(subst ., ,$$*)).comp $(wildcard shaders/lib/*) $(wildcard shaders/*.h) $(BUILD)/gen/args.glsl
	@mkdir -p $(@D)
	$(call say,GLSL) $(GLSLC) $(GLSLC_FLAGS) -mfmt=c -DCLOCK=$(call variant_has,$*,clock) \
		-DSUBGROUPS=$(call variant_has,$*,subgroup integer matrix) -DINTEGER_DOT=$(call variant_has,$*,integer) \
		-DHALF_ARITHMETIC=$(call variant_has,$*,matrix emulated) -DCOOPERATIVE_MATRIX=$(call variant_has,$*,matrix) \
		$< -o $@

# Rewritten only when the list changes, as it does with the compiler.
$(BUILD)/spirv/embedded.c: shaders/embed.sh FORCE
	@mkdir -p $(@D)
	@sh $< $(VARIANTS) >$@.new
	@if cmp -s $@.new $@; then rm $@.new; else mv $@.new $@; fi

$(SHADER_OBJECTS): $(BUILD)/spirv/embedded.c shaders/embedded.h $(VARIANTS:%=$(BUILD)/spirv/%.inc)
	@mkdir -p $(@D)
	$(call say,CC) $(CC) -std=c11 -I. -fPIC -fvisibility=hidden $(CPPFLAGS) $(CFLAGS) -c $< -o $@
