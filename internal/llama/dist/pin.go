package dist

// The release that is installed when none is found. Its layout must be known to package llama.
const (
	pinnedLlama  = "0.7.0"
	pinnedGGML   = "0.27.0"
	pinnedBuild  = "b11669"
	pinnedCommit = "620d222" // of pinnedBuild, which calls itself pinnedLlama-dev
	debianSuite  = "forky"
)

// pinnedArchives lists upstream's archives of pinnedBuild by GOOS/GOARCH.
var pinnedArchives = map[string]archive{
	"linux/amd64":   {"ubuntu-x64.tar.gz", 17851611, "cf07c1c112d709bd67e522017471de57ed0ec8bea031d732c5422351c07f65ac"},
	"linux/arm64":   {"ubuntu-arm64.tar.gz", 13900160, "9ac6fda2058d35677608a06f751a50122ddfa4ce0ddb7f084466b8e79b6d4a99"},
	"darwin/arm64":  {"macos-arm64.tar.gz", 12191582, "dbed55493d72bc1ba2babc8770d669c2289b5bc4ee9fb2a4dfc158d45b7d13fd"},
	"darwin/amd64":  {"macos-x64.tar.gz", 11677404, "cab28238d78158109b48deb27b05d50e0dcef56275d2e76da9ca8281526c7532"},
	"windows/amd64": {"win-cpu-x64.zip", 19537886, "37b3efcf962847ca869745fd4ccf7f5e7e8dacfeff9fa3523b4ca8cdc66d632b"},
	"windows/arm64": {"win-cpu-arm64.zip", 12442177, "9cff39ffed17edcd03a7d876073f74d7b48cd43a1e5eafdd59ee094185ad871b"},
	"android/arm64": {"android-arm64.tar.gz", 75478449, "640f870f795b3b2939ed40d1a31ce529ecc4865abfc5d0f5153168bc4b82e5c8"},
}
