import { Empty } from "../ui/states";

export default function MetricsScreen() {
  return <Empty title="Metrics" />;
}
