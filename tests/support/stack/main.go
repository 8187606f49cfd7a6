// Metricbeat, with only the metricsets that metricbeat/metricbeat.yml names. The full one takes too long to build.
package main

import (
	"os"

	"github.com/elastic/beats/v7/libbeat/cmd"
	"github.com/elastic/beats/v7/libbeat/cmd/instance"
	"github.com/elastic/beats/v7/metricbeat/beater"

	_ "github.com/elastic/beats/v7/metricbeat/module/docker"
	_ "github.com/elastic/beats/v7/metricbeat/module/docker/cpu"
	_ "github.com/elastic/beats/v7/metricbeat/module/docker/memory"
	_ "github.com/elastic/beats/v7/metricbeat/module/docker/network"
	_ "github.com/elastic/beats/v7/metricbeat/module/system"
	_ "github.com/elastic/beats/v7/metricbeat/module/system/core"
	_ "github.com/elastic/beats/v7/metricbeat/module/system/cpu"
	_ "github.com/elastic/beats/v7/metricbeat/module/system/memory"
	_ "github.com/elastic/beats/v7/metricbeat/module/system/network"
)

func main() {
	if cmd.GenRootCmdWithSettings(beater.DefaultCreator(), instance.Settings{Name: "metricbeat"}).Execute() != nil {
		os.Exit(1)
	}
}
