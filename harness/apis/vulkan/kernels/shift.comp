#version 450
layout(binding = 0) uniform usampler2D by_texel;
layout(binding = 1) uniform utexture3D volume;
layout(binding = 2) uniform sampler by_fraction;
layout(binding = 3, rgba8ui) uniform writeonly uimage2DArray layers;

void main() {
    int x = int(gl_WorkGroupID.x);
    vec3 far_slice = vec3((x + 0.5) / 4, 0.5, 0.75);
    imageStore(layers, ivec3(x, 0, 0), textureLod(by_texel, vec2(x + 1.5, 0.5), 0));
    imageStore(layers, ivec3(x, 0, 1), textureLod(usampler3D(volume, by_fraction), far_slice, 0));
}
