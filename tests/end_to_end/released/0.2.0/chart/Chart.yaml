apiVersion: v2
name: gpuferry
description: Checks the host link of every GPU in the cluster, between jobs, and marks unfit nodes.
version: 0.2.0
appVersion: 0.2.0
