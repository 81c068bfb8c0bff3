apiVersion: v2
name: gpuferry
description: Checks the host link of every GPU in the cluster, between jobs.
version: 0.1.0
appVersion: 0.1.0
