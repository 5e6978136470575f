import { Empty } from "../ui/states";

export default function RadarScreen() {
  return <Empty title="Radar" />;
}
